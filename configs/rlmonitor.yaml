# The settings of the server in docker-compose.yml. It is also a start for config.yaml in any home.
# After a change under `stack`, run `python -m rlmonitor.stack.generate` to rewrite the files beside this one.
# Containers must be able to read this folder, so put no secret in it: use the programs' `*_file` keys.

stack:
  scrape_seconds: 5
  exporters:
    dcgm: []  # such as [gpu-01:9400, gpu-02:9400]
    npu: []
    node: []
