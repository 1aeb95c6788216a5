from longleaf.cli import main

main()
