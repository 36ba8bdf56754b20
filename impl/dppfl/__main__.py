from dppfl.cli.main import main

main()
