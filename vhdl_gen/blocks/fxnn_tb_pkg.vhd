-- For simulation: what the testbenches share.

library ieee;
use ieee.std_logic_1164.all;
use ieee.math_real.all;
use std.textio.all;

package fxnn_tb_pkg is
  type dice_type is array (0 to 1) of positive;

  procedure say (message : in string);
  procedure read_beat (file source : text; beat : out std_logic_vector);

  -- Cycles to wait after a beat: often a few, and about once in three samples up to the longest, which fills buffers.
  procedure draw_stall (dice : inout dice_type; beats, longest : in positive; stall : out natural);
end package fxnn_tb_pkg;

package body fxnn_tb_pkg is
  procedure say (message : in string) is
    variable text_line : line;
  begin
    write(text_line, message);
    writeline(output, text_line);
  end procedure say;

  procedure read_beat (file source : text; beat : out std_logic_vector) is
    variable text_line : line;
    variable bits      : bit_vector(beat'range);
  begin
    readline(source, text_line);
    read(text_line, bits);
    beat := to_stdlogicvector(bits);
  end procedure read_beat;

  procedure draw_stall (dice : inout dice_type; beats, longest : in positive; stall : out natural) is
    variable kind, share : real;
  begin
    uniform(dice(0), dice(1), kind);
    uniform(dice(0), dice(1), share);
    if kind < 0.3 / real(beats) then
      stall := integer(share * real(longest));
    elsif kind > 0.7 then
      stall := integer(share * 3.0);
    else
      stall := 0;
    end if;
  end procedure draw_stall;
end package body fxnn_tb_pkg;
