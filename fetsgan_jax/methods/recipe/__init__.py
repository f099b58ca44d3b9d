"""The default recipe: FETSGAN on a representation that suits the data. See docs/recipe.md."""

from fetsgan_jax.data.profile import SHAPES_ABOVE, Profile


def choose(profile: Profile) -> str:
    """Whole entities whose changes a short code can tell are shapes. All else is a stream."""
    return "shapes" if profile.compressible > SHAPES_ABOVE else "streams"
