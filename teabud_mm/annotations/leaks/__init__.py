"""Finding images that show the same pixels, in time that grows about linearly with the set."""

from teabud_mm.annotations.leaks.between_splits import Finding, LeakReport, find_leaks
from teabud_mm.annotations.leaks.links import Kind, Link, connected_groups, find_links
