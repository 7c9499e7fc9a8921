-- Resets a core and its crossings for a reset on either clock, however short that is.
--
-- The bus is shut first. Then the core is reset, then the bus's side of the crossings, and only then do both go on.
-- The core's own reset waits until the bus `is_quiet`, so that it loses no sample and cuts off no transfer.

library ieee;
use ieee.std_logic_1164.all;

entity fxnn_reset_bridge is
  port (
    clk         : in  std_logic;
    resetn      : in  std_logic;
    is_wanted   : out std_logic;  -- The core's reset is waiting.
    is_quiet    : in  std_logic;
    is_open     : out std_logic;
    bus_rst     : out std_logic;
    core_clk    : in  std_logic;
    core_resetn : in  std_logic;
    core_rst    : out std_logic
  );
end entity fxnn_reset_bridge;

architecture rtl of fxnn_reset_bridge is
  signal runs, clears, lets_go       : std_logic := '0';
  signal wanted_seen, confirmed_seen : std_logic;
  signal let_go_seen                 : std_logic;
  signal in_reset                    : std_logic := '1';
  signal wanted, cleared, confirmed  : std_logic := '0';
begin
  is_wanted <= wanted_seen;
  is_open   <= runs and resetn;
  bus_rst   <= clears;
  core_rst  <= in_reset;

  to_core : entity work.fxnn_synchronizer
    port map (
      clk        => core_clk,
      foreign(0) => lets_go,
      own(0)     => let_go_seen
    );

  wanted_to_bus : entity work.fxnn_synchronizer
    port map (
      clk        => clk,
      foreign(0) => wanted,
      own(0)     => wanted_seen
    );

  confirmed_to_bus : entity work.fxnn_synchronizer
    port map (
      clk        => clk,
      foreign(0) => confirmed,
      own(0)     => confirmed_seen
    );

  on_the_bus : process (clk)
  begin
    if rising_edge(clk) then
      if runs = '1' then
        if resetn = '0' or (wanted_seen = '1' and is_quiet = '1') then
          runs    <= '0';
          lets_go <= '0';
        end if;
      elsif lets_go = '1' then
        runs <= not confirmed_seen;
      elsif clears = '0' then
        clears <= confirmed_seen;
      elsif resetn = '1' and wanted_seen = '0' then
        clears  <= '0';
        lets_go <= '1';
      end if;
    end if;
  end process on_the_bus;

  in_the_core : process (core_clk)
  begin
    if rising_edge(core_clk) then
      wanted    <= not core_resetn or (wanted and not in_reset);
      in_reset  <= not let_go_seen;
      cleared   <= in_reset;
      confirmed <= cleared;
    end if;
  end process in_the_core;
end architecture rtl;
