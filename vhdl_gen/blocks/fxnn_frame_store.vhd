-- Holds one input's part of a frame until the frame is accepted, so that the network never sees a damaged sample.
-- That part is BYTES of each sample, from FIRST on.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_frame_store is
  generic (
    SAMPLE_BYTES : positive;
    FIRST        : natural;
    BYTES        : positive;
    DEPTH        : positive;  -- BYTES for each sample that a frame can hold
    STYLE        : string
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    opening   : in  std_logic;
    in_valid  : in  std_logic;
    in_data   : in  byte;
    in_place  : in  natural range 0 to SAMPLE_BYTES - 1;
    accepted  : in  std_logic;
    busy      : out std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out byte
  );
end entity fxnn_frame_store;

architecture rtl of fxnn_frame_store is
  type memory_type is array (0 to DEPTH - 1) of byte;

  signal ram : memory_type;
  attribute ram_style of ram    : signal is STYLE;
  attribute syn_ramstyle of ram : signal is STYLE;

  signal is_mine, is_empty       : boolean                      := false;
  signal arrived, fetched        : byte;
  signal to_write, last, to_read : natural range 0 to DEPTH - 1 := 0;
  signal sending, moving         : std_logic                    := '0';
  signal valid                   : std_logic_vector(1 to 2)     := "00";
begin
  moving    <= out_ready or not valid(2);
  out_valid <= valid(2);
  busy      <= sending or valid(1) or valid(2);

  access_bytes : process (clk)
  begin
    if rising_edge(clk) then
      if is_mine then
        ram(to_write) <= arrived;
      end if;
      if moving = '1' then
        fetched  <= ram(to_read);
        out_data <= fetched;
      end if;
    end if;
  end process access_bytes;

  count : process (clk)
  begin
    if rising_edge(clk) then
      is_mine <= in_valid = '1' and in_place >= FIRST and in_place < FIRST + BYTES;
      arrived <= in_data;
      if is_mine then
        last     <= to_write;
        to_write <= next_count(to_write, DEPTH);
        is_empty <= false;
      end if;
      if moving = '1' then
        valid <= sending & valid(1);
        if sending = '1' then
          to_read <= next_count(to_read, DEPTH);
          sending <= to_logic(to_read /= last);
        end if;
      end if;
      if opening = '1' then
        to_write <= 0;
        to_read  <= 0;
        is_empty <= true;
      end if;
      if accepted = '1' and not is_empty then
        sending <= '1';
      end if;
      if rst = '1' then
        sending <= '0';
        valid   <= "00";
      end if;
    end if;
  end process count;
end architecture rtl;
