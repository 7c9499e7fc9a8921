-- Applies one test of a rule. From covered, positive, negative, unknown and value, it gives the first three anew.
-- The uses are 0 training and 1 test. in_extra travels with its beat, for a kernel that follows.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_rule_pkg.all;

entity fxnn_rule_logic is
  generic (
    LANES       : positive;
    EXTRA_WIDTH : positive := 1
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    setting   : in  setting_type;  -- Read with each beat
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(5 * 32 * LANES - 1 downto 0);
    in_keep   : in  std_logic_vector(LANES - 1 downto 0);  -- The lanes that hold an element
    in_last   : in  std_logic;
    in_extra  : in  std_logic_vector(EXTRA_WIDTH - 1 downto 0) := (others => '0');
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(3 * 32 * LANES - 1 downto 0);
    out_keep  : out std_logic_vector(LANES - 1 downto 0);
    out_last  : out std_logic;
    out_extra : out std_logic_vector(EXTRA_WIDTH - 1 downto 0)
  );
end entity fxnn_rule_logic;

architecture rtl of fxnn_rule_logic is
  signal advance : std_logic_vector(1 to 1);
begin
  control : entity work.fxnn_pipeline
    generic map (
      STAGES => 1
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => in_valid,
      in_ready  => in_ready,
      out_valid => out_valid,
      out_ready => out_ready,
      advance   => advance
    );

  compute : process (clk)
    variable unknown, holds, trains : boolean;
    variable flags                  : std_logic_vector(0 to 2);
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        out_keep  <= in_keep;
        out_last  <= in_last;
        out_extra <= in_extra;
        for lane in 0 to LANES - 1 loop
          unknown := flag(in_data, LANES, 3, lane);
          holds   := not unknown and passes(element(in_data, LANES, 4, lane), setting);
          trains  := use_of(setting) = 0;

          flags(0) := to_logic(flag(in_data, LANES, 0, lane) and holds and use_of(setting) < 2);
          flags(1) := to_logic(flag(in_data, LANES, 1, lane) and holds and trains);
          flags(2) := to_logic(flag(in_data, LANES, 2, lane) and (unknown or holds) and trains);
          for column in flags'range loop
            out_data(32 * (column * LANES + lane) + 31 downto 32 * (column * LANES + lane)) <=
              (31 downto 1 => '0') & flags(column);
          end loop;
        end loop;
      end if;
    end if;
  end process compute;
end architecture rtl;
