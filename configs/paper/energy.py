"""Six columns of UCI Appliances Energy Prediction. Give its CSV file in `data.path`."""

from ml_collections import ConfigDict

from fetsgan_jax.config import paper_config


def get_config() -> ConfigDict:
    config = paper_config()
    config.data.columns = "Appliances,lights,T1,RH_1,T2,RH_2"
    config.data.window = 100
    config.evaluation.show_real = True  # the data is public
    return config
