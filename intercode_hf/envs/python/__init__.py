from intercode_hf.envs.python.environment import PythonEnvironment

ENVIRONMENT = PythonEnvironment
