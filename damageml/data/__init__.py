"""From datasets and measured files to windows: runs, channels, splits and streams."""
