-- Sends bytes with a start bit, eight data bits and a stop bit.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_uart_transmitter is
  generic (
    STEP : positive  -- The share of a bit that one cycle takes, times 2^20
  );
  port (
    clk      : in  std_logic;
    rst      : in  std_logic;
    in_valid : in  std_logic;
    in_ready : out std_logic;
    in_data  : in  byte;
    pin      : out std_logic := '1'
  );
end entity fxnn_uart_transmitter;

architecture rtl of fxnn_uart_transmitter is
  signal phase : unsigned(20 downto 0) := (others => '0');  -- Its top bit is high as each bit begins.
  signal rest  : natural range 0 to 10 := 0;                -- Bits
  signal empty : std_logic             := '1';
  signal bits  : std_logic_vector(8 downto 0);
begin
  in_ready <= empty;

  send : process (clk)
  begin
    if rising_edge(clk) then
      phase <= ('0' & phase(19 downto 0)) + STEP;
      if empty = '1' then
        bits  <= in_data & '0';
        rest  <= 10;
        empty <= not in_valid;
      elsif phase(20) = '1' then
        pin   <= bits(0);
        bits  <= '1' & bits(8 downto 1);
        rest  <= rest - 1;
        empty <= to_logic(rest = 1);
      end if;
      if rst = '1' then
        pin   <= '1';
        empty <= '1';
      end if;
    end if;
  end process send;
end architecture rtl;
