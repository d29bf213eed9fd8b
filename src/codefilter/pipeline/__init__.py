"""What surrounds the stages: a workspace's `dvc.yaml`, and keeping it in step with the installed release."""
