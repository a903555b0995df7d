from semikernel.cli import main

main()
