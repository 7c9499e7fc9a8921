-- The handshake of a pipeline. Stage k's registers load when advance(k) is high.
-- A stall holds only the stages that are full behind it, so gaps close up.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_pipeline is
  generic (
    STAGES      : positive;
    LOOKS_AHEAD : boolean := false  -- It finds its jams a cycle early, for enables that must reach many registers.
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
  signal jammed   : std_logic_vector(1 to STAGES) := (others => '0');
  signal has_room : std_logic_vector(1 to STAGES);

  -- A stage is jammed if it and all after it are full.
  function jams_of (are_full : std_logic_vector(1 to STAGES)) return std_logic_vector is
    variable jams : std_logic_vector(1 to STAGES);
    variable jam  : std_logic := '1';
  begin
    for stage in STAGES downto 1 loop
      jam         := jam and are_full(stage);
      jams(stage) := jam;
    end loop;
    return jams;
  end function jams_of;
begin
  offered   <= in_valid & full;
  has_room  <= (has_room'range => out_ready) or not jammed when LOOKS_AHEAD else
               (has_room'range => out_ready) or not jams_of(full);
  advance   <= has_room and offered(1 to STAGES);
  in_ready  <= has_room(1);
  out_valid <= full(STAGES);

  move : process (clk)
    variable will_be_full : std_logic_vector(1 to STAGES);
  begin
    if rising_edge(clk) then
      will_be_full := offered(1 to STAGES) or not has_room;
      full         <= will_be_full;
      jammed       <= jams_of(will_be_full);
      if rst = '1' then
        full   <= (others => '0');
        jammed <= (others => '0');
      end if;
    end if;
  end process move;
end architecture rtl;
