from fetsgan_jax.cli import command

command()
