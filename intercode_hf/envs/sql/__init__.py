from intercode_hf.envs.sql.environment import SqlEnvironment

ENVIRONMENT = SqlEnvironment
