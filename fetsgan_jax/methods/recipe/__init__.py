"""The default recipe: FETSGAN on a representation that suits the data. See docs/recipe.md."""

from ml_collections import ConfigDict

from fetsgan_jax.data.columns import ColumnCodec
from fetsgan_jax.data.profile import SHAPES_ABOVE, Profile
from fetsgan_jax.methods.base import Method
from fetsgan_jax.methods.recipe import shapes, streams


def build(config: ConfigDict, codec: ColumnCodec, profile: Profile) -> Method:
    """Whole entities whose changes a short code can tell are shapes. All else is a stream."""
    kind = shapes if profile.compressible > SHAPES_ABOVE else streams
    return kind.build(config, codec, profile)._replace(brief=True)
