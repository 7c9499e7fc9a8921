-- The handshake of a pipeline. Stage k's registers load when advance(k) is high.
-- A stall holds only the stages that are full behind it, so gaps close up.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_pipeline is
  generic (
    STAGES : positive
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    advance   : out std_logic_vector(1 to STAGES)
  );
end entity fxnn_pipeline;

architecture rtl of fxnn_pipeline is
  signal full     : std_logic_vector(1 to STAGES) := (others => '0');
  signal offered  : std_logic_vector(1 to STAGES + 1);
  signal has_room : std_logic_vector(1 to STAGES);
begin
  offered   <= in_valid & full;
  advance   <= has_room and offered(1 to STAGES);
  in_ready  <= has_room(1);
  out_valid <= full(STAGES);

  find_room : process (full, out_ready)
    variable room : std_logic;
  begin
    room := out_ready;
    for stage in STAGES downto 1 loop
      room            := room or not full(stage);
      has_room(stage) <= room;
    end loop;
  end process find_room;

  move : process (clk)
  begin
    if rising_edge(clk) then
      full <= offered(1 to STAGES) or not has_room;
      if rst = '1' then
        full <= (others => '0');
      end if;
    end if;
  end process move;
end architecture rtl;
