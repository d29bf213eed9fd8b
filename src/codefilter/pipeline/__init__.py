"""What surrounds the stages: making and upgrading a workspace, its `dvc.yaml`, running DVC, and the estimate."""
