from taugym.cli import main

main()
