import sys

from fetsgan_jax.cli import main

sys.exit(main())
