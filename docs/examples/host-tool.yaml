# The policy for host_tool.py.
version: 1
profiles:
  scripts:
    images: ["python:3.*"]
    sockets: ["/tmp/agent-rpc-*/rpc.sock"]
grants:
  - {groups: [developers], profiles: [scripts]}
