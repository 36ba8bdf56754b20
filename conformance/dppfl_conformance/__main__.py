from dppfl_conformance.cli import main

main()
