from fxnn.cli import main

main()
