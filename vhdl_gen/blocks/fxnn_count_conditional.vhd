-- Counts examples in four ways at once, and sends four 64-bit counters, the first lowest, after the last beat.
-- The uses are 0 eliminate covered, 1 count coverage, 2 total coverage and 3 out-of-bag matrix.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_rule_pkg.all;

entity fxnn_count_conditional is
  generic (
    LANES : positive;
    START : unsigned(63 downto 0) := (others => '0')  -- Where each counter starts
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    setting   : in  setting_type;  -- Read with each beat
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(4 * 32 * LANES - 1 downto 0);
    in_keep   : in  std_logic_vector(LANES - 1 downto 0);  -- The lanes that hold an element
    in_last   : in  std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(4 * 64 - 1 downto 0)
  );
end entity fxnn_count_conditional;

architecture rtl of fxnn_count_conditional is
  type lane_flags is array (0 to LANES - 1) of std_logic_vector(0 to 3);
  type beat_counts is array (0 to 3) of natural range 0 to LANES;

  signal advance                      : std_logic_vector(1 to 2);
  signal flags                        : lane_flags;
  signal counts                       : beat_counts;
  signal last                         : std_logic_vector(1 to 2);
  signal counted_valid, counted_ready : std_logic;
  signal totals                       : unsigned(out_data'range);
  signal valid                        : std_logic := '0';
  signal starts                       : boolean   := true;
begin
  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 2
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      out_valid => counted_valid,
      out_ready => counted_ready,
      advance   => advance
    );

  counted_ready <= out_ready or not valid;
  out_valid     <= valid;
  out_data      <= std_logic_vector(totals);

  count : process (clk)
    variable first, second, third, fails, right : boolean;
    variable found                              : std_logic_vector(0 to 3);
    variable number                             : natural range 0 to LANES;
    variable total                              : unsigned(63 downto 0);
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        last(1) <= in_last;
        for lane in 0 to LANES - 1 loop
          first  := flag(in_data, LANES, 0, lane);
          second := flag(in_data, LANES, 1, lane);
          third  := flag(in_data, LANES, 2, lane);
          fails  := not third and not passes(element(in_data, LANES, 3, lane), setting);
          right  := element(in_data, LANES, 3, lane) = setting(31 downto 0);
          found  := "0000";
          if use_of(setting) = 0 then
            found(0) := to_logic(first);
          elsif use_of(setting) = 1 then
            found := (to_logic(first and fails), '0', to_logic(second and third), to_logic(second and fails));
          elsif use_of(setting) = 2 then
            found := (to_logic(first and not right), to_logic(first and right), '0', '0');
          elsif use_of(setting) = 3 and first then
            found := ('1', to_logic(right), to_logic(not second), to_logic(right and not second));
          end if;
          flags(lane) <= found and (found'range => in_keep(lane));
        end loop;
      end if;
      if advance(2) = '1' then
        last(2) <= last(1);
        for counter in counts'range loop
          number := 0;
          for lane in 0 to LANES - 1 loop
            number := number + choose(flags(lane)(counter) = '1', 1, 0);
          end loop;
          counts(counter) <= number;
        end loop;
      end if;
      valid <= valid and not out_ready;
      if counted_valid = '1' and counted_ready = '1' then
        for counter in counts'range loop
          total := totals(64 * counter + 63 downto 64 * counter);
          if starts then
            total := START;
          end if;
          totals(64 * counter + 63 downto 64 * counter) <= total + counts(counter);
        end loop;
        valid  <= last(2);
        starts <= last(2) = '1';
      end if;
      if rst = '1' then
        valid  <= '0';
        starts <= true;
      end if;
    end if;
  end process count;
end architecture rtl;
