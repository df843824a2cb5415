"""Switches that Ray and MLflow read as they are imported, so they are set before anything else."""

import os

from raven_platform.proxies import bypass_proxies

# Without it, Ray on Linux takes the machine's outward address and listens on every interface.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
EVERYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.1",  # each report waits this long; the default is 2
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints banners even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune would swallow Ctrl-C and return as if the search had ended.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Ray speaks gRPC only among its own nodes. Unless this is empty, gRPC takes any web proxy.
    "grpc_proxy": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_DEFAULTS = {
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the trials
    # With MLflow's own limits, one call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


def configure_environment() -> None:
    os.environ.update(_DEFAULTS | dict(os.environ) | EVERYWHERE | _LOOPBACK)
    bypass_proxies()
