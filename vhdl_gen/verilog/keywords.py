"""Names that VHDL allows, and that Verilog or SystemVerilog reserve."""

import re

# GHDL itself starts statements with these.
_STATEMENT_WORDS = "always assign default endcase endmodule initial input localparam module output reg wire"
_OTHER_WORDS = """
    accept_on always_comb always_ff always_latch automatic before bind bins binsof bit break buf bufif0 bufif1 byte
    casex casez cell chandle checker class clocking cmos config const constraint continue covergroup coverpoint cross
    deassign defparam design disable dist do edge endchecker endclass endclocking endconfig endfunction endgenerate
    endgroup endinterface endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask enum
    event eventually expect export extends extern final first_match foreach forever fork forkjoin genvar global
    highz0 highz1 iff ifnone ignore_bins illegal_bins implements implies import incdir include inside instance int
    integer interconnect interface intersect join join_any join_none large let liblist local logic longint
    macromodule mailbox matches medium modport nettype nexttime nmos noshowcancelled notif0 notif1 packed pmos
    primitive priority program pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent rand randc
    randcase randsequence rcmos real realtime ref reject_on repeat rnmos rpmos rtran rtranif0 rtranif1 s_always
    s_eventually s_nexttime s_until s_until_with scalared semaphore shortint shortreal showcancelled signed small
    soft solve specify specparam static string strong0 strong1 struct super supply0 supply1 sync_accept_on
    sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1
    triand trior trireg typedef union unique unique0 unsigned until_with untyped uwire var vectored virtual void
    wait_order wand weak weak0 weak1 wildcard within wor
"""
_RESERVED = {*_STATEMENT_WORDS.split(), *_OTHER_WORDS.split()}
_STATEMENT = rf"^[ (]*(?:\(\*.*\*\) )?(?:{'|'.join(_STATEMENT_WORDS.split())})\b(?!\[| <?=)"


def without_keywords(netlist: str) -> str:
    """Such a name gets an underscore at its end, which no VHDL name has. Comments and strings stay."""

    def renamed(word: re.Match[str]) -> str:
        return word[0] + ("_" if word[1] in _RESERVED else "")

    return re.sub(rf"""(?m){_STATEMENT}|//.*|(?<![\w$'"])([a-z]\w*)""", renamed, netlist)
