from lpcaenc.cli import main

main()
