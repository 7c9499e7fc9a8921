-- Takes a register's bits from another clock. Only one of them may change at a time.
-- Every register that another clock reaches has a name that starts with `crossed`, for the constraints.

library ieee;
use ieee.std_logic_1164.all;

entity fxnn_synchronizer is
  generic (
    WIDTH : positive := 1
  );
  port (
    clk     : in  std_logic;
    rst     : in  std_logic := '0';
    foreign : in  std_logic_vector(WIDTH - 1 downto 0);
    own     : out std_logic_vector(WIDTH - 1 downto 0)
  );
end entity fxnn_synchronizer;

architecture rtl of fxnn_synchronizer is
  signal crossed_first, crossed_second : std_logic_vector(foreign'range) := (others => '0');

  attribute async_reg : string;
  attribute async_reg of crossed_first, crossed_second : signal is "true";
begin
  own <= crossed_second;

  take : process (clk)
  begin
    if rising_edge(clk) then
      crossed_first  <= foreign;
      crossed_second <= crossed_first;
      if rst = '1' then
        crossed_first  <= (others => '0');
        crossed_second <= (others => '0');
      end if;
    end if;
  end process take;
end architecture rtl;
