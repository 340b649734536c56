"""Finding images that show the same pixels, in time that grows about linearly with the set."""

from teabud_mm.annotations.leaks.between_splits import Finding, LeakReport, find_leaks
from teabud_mm.annotations.leaks.links import Kind, Link, connected_groups, find_links

__all__ = ["Finding", "Kind", "LeakReport", "Link", "connected_groups", "find_leaks", "find_links"]
