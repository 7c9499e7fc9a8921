from fxnn.vhdl_gen.emit.accelerator import Draft


def in_verilog(draft: Draft) -> Draft:
    raise NotImplementedError
