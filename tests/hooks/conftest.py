from tests.support.trainers import toy, trl_python, verl_python  # noqa: F401
