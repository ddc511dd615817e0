from taugym.envs import ENV_IDS
