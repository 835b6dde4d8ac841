from structsim.cli import main

main()
