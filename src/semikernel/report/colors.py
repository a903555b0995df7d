"""Colors that are easy to tell apart, on a light page and on a dark one."""

COLORS = [
    *("#3b6fd4", "#f08c2e", "#2fa37a", "#d9534f", "#8f66cc", "#1fb0d1", "#d96cb3", "#a3a82b"),
    *("#96664b", "#eec33b", "#2f4f9e", "#a8500f", "#1c7558", "#a32c3a", "#64419f", "#8fb4f2"),
    *("#f7bd8b", "#8ad4b4", "#f2a3a0", "#c7aeee"),
]


def color(place: int) -> str:
    """One of `COLORS`, or gray once they run out."""
    return COLORS[place] if place < len(COLORS) else "#9aa1ad"
