from gpusonde.cli.main import main

main()
