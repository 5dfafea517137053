from agents.runtime.rehearsal import rehearse


def test_the_rehearsal_goes_all_the_way_to_an_answer():
    reports = rehearse()
    assert all(report.done and not report.rejected for report in reports)
    assert len({report.answer for report in reports}) == 1
