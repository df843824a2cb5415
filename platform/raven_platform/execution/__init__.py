"""Train any queue of jobs, in this process or on Ray. Nothing here knows of studies."""
