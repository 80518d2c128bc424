# The settings of the server in docker-compose.yml.
# After a change under `stack`, run `python -m rlmonitor.stack.generate` to rewrite the files beside this one.
# Containers must be able to read this folder, so put no secret in it: use the programs' `*_file` keys.

public_url: http://127.0.0.1:8642  # where notifications link to; a container's own name is of no use

stack:
  scrape_seconds: 5
  exporters:
    dcgm: []  # such as [gpu-01:9400, gpu-02:9400]
    npu: []
    node: []
