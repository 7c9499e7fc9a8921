-- Gives its third column, plus one where the first is set and the use's condition holds:
-- 0 the second equals the scalar, 1 the second is zero, 2 always.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_rule_pkg.all;

entity fxnn_increment_conditional is
  generic (
    LANES : positive
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    setting   : in  setting_type;  -- Read with each beat
    in_valid  : in  std_logic;
    in_ready  : out std_logic;
    in_data   : in  std_logic_vector(3 * 32 * LANES - 1 downto 0);
    in_keep   : in  std_logic_vector(LANES - 1 downto 0);  -- The lanes that hold an element
    in_last   : in  std_logic;
    out_valid : out std_logic;
    out_ready : in  std_logic;
    out_data  : out std_logic_vector(32 * LANES - 1 downto 0);
    out_keep  : out std_logic_vector(LANES - 1 downto 0);
    out_last  : out std_logic
  );
end entity fxnn_increment_conditional;

architecture rtl of fxnn_increment_conditional is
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
    variable step : unsigned(0 to 0);
  begin
    if rising_edge(clk) then
      if advance(1) = '1' then
        out_keep <= in_keep;
        out_last <= in_last;
        for lane in 0 to LANES - 1 loop
          step(0) := to_logic(flag(in_data, LANES, 0, lane) and (
            (use_of(setting) = 0 and element(in_data, LANES, 1, lane) = setting(31 downto 0)) or
            (use_of(setting) = 1 and not flag(in_data, LANES, 1, lane)) or use_of(setting) = 2));
          out_data(32 * lane + 31 downto 32 * lane) <=
            std_logic_vector(unsigned(element(in_data, LANES, 2, lane)) + step);
        end loop;
      end if;
    end if;
  end process compute;
end architecture rtl;
