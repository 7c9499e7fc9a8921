-- An AXI4-Stream slave. Each value lies in the low bits of a slot of whole bytes.
-- Samples are told apart by counting. misframed rises, until the next reset, if tlast disagrees with the count.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_axis_input is
  generic (
    BEATS      : positive;
    LANES      : positive;
    WIDTH      : positive;
    SLOT_WIDTH : positive
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    tvalid    : in  std_logic;
    tready    : out std_logic;
    tdata     : in  std_logic_vector(LANES * SLOT_WIDTH - 1 downto 0);
    tlast     : in  std_logic;
    misframed : out std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(LANES * WIDTH - 1 downto 0)
  );
end entity fxnn_axis_input;

architecture rtl of fxnn_axis_input is
  signal beat  : natural range 0 to BEATS - 1 := 0;
  signal wrong : std_logic                    := '0';
begin
  out_valid <= tvalid;
  tready    <= out_ready and not rst;
  misframed <= wrong;

  each_lane : for lane in 0 to LANES - 1 generate
    out_data((lane + 1) * WIDTH - 1 downto lane * WIDTH) <=
      tdata(lane * SLOT_WIDTH + WIDTH - 1 downto lane * SLOT_WIDTH);
  end generate each_lane;

  count : process (clk)
  begin
    if rising_edge(clk) then
      if rst = '1' then
        beat  <= 0;
        wrong <= '0';
      elsif tvalid = '1' and out_ready = '1' then
        beat  <= next_count(beat, BEATS);
        wrong <= wrong or (tlast xor to_logic(beat = BEATS - 1));
      end if;
    end if;
  end process count;
end architecture rtl;
