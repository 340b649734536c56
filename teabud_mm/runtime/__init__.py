"""Running a bundle. Nothing here needs torch or an MM package."""
