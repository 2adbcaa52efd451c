from trueloop.cli import main

main()
