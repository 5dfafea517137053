"""Markdown tables, printed a row at a time so that a long benchmark shows its progress."""


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names, text_columns=1):
    print()
    row(*names)
    print("|" + "---|" * text_columns + "--:|" * (len(names) - text_columns))
