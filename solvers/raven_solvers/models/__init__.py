"""The solvers that come with the platform, one package for each family."""
