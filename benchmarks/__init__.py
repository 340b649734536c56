"""Side-by-side measurements. Run them on an idle machine, with `make bench`."""

import os
import tempfile

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
os.environ.setdefault("YOLO_CONFIG_DIR", tempfile.gettempdir())
