"""The commands in YAML: Compose services, Kubernetes containers, and scripts under keys such as `run`."""
