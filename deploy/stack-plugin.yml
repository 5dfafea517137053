# Added to stack.yml when there is a plug-in. Swarm carries the file to every node.
version: "3.8"

services:
  coordinator: &with-plugin
    configs:
      - {source: plugin, target: /hypomesh/plugin.py}
  sensor: *with-plugin

configs:
  plugin:
    file: ${STACK_PLUGIN_FILE}
