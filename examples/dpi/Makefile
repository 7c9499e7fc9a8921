# Checks the demo's design against its C model, in Verilator 5. First make both:
#   fxnn quantize digits.keras --data digits.npz --scale 1/16 -o digits.fxnn
#   fxnn generate digits.fxnn --language verilog -o rtl
#   fxnn export digits.fxnn --format c-model -o model

SOURCES := model/digits_dpi_pkg.sv checker_tb.sv $(addprefix rtl/,$(file < rtl/files.txt))
MODEL := $(abspath model/digits_dpi.c model/digits_model.c)

check: obj_dir/Vchecker_tb
	$<

obj_dir/Vchecker_tb: $(SOURCES) $(MODEL)
	verilator --binary --top-module checker_tb $^
