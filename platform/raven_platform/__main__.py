from raven_platform.cli.app import main

main()
