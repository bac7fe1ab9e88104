from auramask_rt.cli import main

main(prog_name="aurart")
