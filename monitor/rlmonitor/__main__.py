from rlmonitor.cli.main import main

main()
