from intercode_hf.envs.bash.environment import BashEnvironment

ENVIRONMENT = BashEnvironment
