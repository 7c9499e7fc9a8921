-- Transposes, pads, crops or repeats. The result is walked by nested loops, the innermost first.
--
-- OFFSETS has an entry for each index of each loop. Their sum is the address of the word to send, and -1 sends zero.
-- KEEP gives, for each index of the outermost loop, the first word that is still needed.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_rearrange is
  generic (
    SIZE    : positive;  -- Beats in a sample
    COUNTS  : integer_array;
    OFFSETS : integer_array;
    KEEP    : integer_array;
    WIDTH   : positive;
    DEPTH   : positive;  -- A power of two
    STYLE   : string;
    DEEP    : boolean := false;
    LATENCY : integer := ANY_LATENCY
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(WIDTH - 1 downto 0);
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_rearrange;

architecture rtl of fxnn_rearrange is
  function first_entry (level : natural) return natural is
    variable total : natural := OFFSETS'low;
  begin
    for inner in COUNTS'low to level - 1 loop
      total := total + COUNTS(inner);
    end loop;
    return total;
  end function first_entry;

  type offset_array is array (COUNTS'range) of integer range -1 to SIZE - 1;

  signal at_end, moves                : std_logic_vector(COUNTS'range);
  signal current                      : offset_array;
  signal keep_now                     : integer range 0 to SIZE;
  signal indices                      : integer_array(COUNTS'range) := (others => 0);
  signal advance                      : std_logic_vector(1 to 1);
  signal request_valid, request_ready : std_logic;
  signal request_address              : natural range 0 to SIZE - 1;
  signal request_keep                 : natural range 0 to SIZE;
  signal request_last                 : boolean;
  signal request_blank                : std_logic_vector(0 to 0);

  constant IS_ON_TIME : boolean := has_latency("fxnn_rearrange", LATENCY, ring_latency(DEEP));
begin
  loops : entity work.fxnn_loops
    generic map (
      COUNTS => COUNTS
    )
    port map (
      clk     => clk,
      rst     => rst,
      step    => advance(1),
      moves   => moves,
      at_end  => at_end,
      indices => indices
    );

  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => '1',
      in_ready  => open,
      out_valid => request_valid,
      out_ready => request_ready,
      advance   => advance
    );

  each_loop : for level in COUNTS'range generate
    offset : entity work.fxnn_table_walk
      generic map (
        TABLE    => OFFSETS(first_entry(level) to first_entry(level + 1) - 1),
        LEAST    => -1,
        GREATEST => SIZE - 1
      )
      port map (
        clk   => clk,
        rst   => rst,
        step  => moves(level),
        index => indices(level),
        entry => current(level)
      );
  end generate each_loop;

  first_needed : entity work.fxnn_table_walk
    generic map (
      TABLE    => KEEP,
      LEAST    => 0,
      GREATEST => SIZE
    )
    port map (
      clk   => clk,
      rst   => rst,
      step  => moves(COUNTS'high),
      index => indices(COUNTS'high),
      entry => keep_now
    );

  request : process (clk)
    variable address : integer range -COUNTS'length to COUNTS'length * SIZE;
    variable blank   : boolean;
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        address := 0;
        blank   := false;
        for level in COUNTS'range loop
          address := address + current(level);
          blank   := blank or current(level) < 0;
        end loop;
        request_blank   <= (0 => to_logic(blank));
        request_address <= choose(blank, 0, address);
        request_keep    <= keep_now;
        request_last    <= at_end = (at_end'range => '1');
      end if;
    end if;
  end process request;

  ring : entity work.fxnn_ring
    generic map (
      SIZE  => SIZE,
      DEPTH => DEPTH,
      WIDTH => WIDTH,
      STYLE => STYLE,
      DEEP  => DEEP
    )
    port map (
      clk             => clk,
      rst             => rst,
      in_valid        => in_valid,
      in_ready        => in_ready,
      in_data         => in_data,
      request_valid   => request_valid,
      request_ready   => request_ready,
      request_address => request_address,
      request_keep    => request_keep,
      request_last    => request_last,
      request_blank   => request_blank,
      out_valid       => out_valid,
      out_ready       => out_ready,
      out_data        => out_data
    );
end architecture rtl;
