from raven_platform.cli.main import main

main()
