from hydra_gateway.cli.interpreter import use_httpcore2

use_httpcore2()  # As the command does, for the tests that run Hydra in this process.
