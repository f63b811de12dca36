from intercode_hf.envs.ctf.environment import CtfEnvironment

ENVIRONMENT = CtfEnvironment
