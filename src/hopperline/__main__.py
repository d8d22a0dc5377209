from hopperline.cli import main

main()
